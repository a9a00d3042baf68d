import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.Set;
import javax.security.auth.callback.Callback;
import javax.security.auth.login.AppConfigurationEntry;
import org.apache.kafka.common.security.auth.AuthenticateCallbackHandler;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerToken;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerValidatorCallback;

/** Accepts an MSK token, a presigned URL, by its region and access key. It ignores the signature. */
public class MskTokenValidator implements AuthenticateCallbackHandler {
    record Token(String value, Set<String> scope, long lifetimeMs, String principalName, Long startTimeMs)
            implements OAuthBearerToken {}

    @Override
    public void handle(Callback[] callbacks) {
        for (var callback : callbacks) {
            if (!(callback instanceof OAuthBearerValidatorCallback validation)) continue;
            var url = new String(Base64.getUrlDecoder().decode(validation.tokenValue()));
            if (url.startsWith("https://kafka.eu-west-1.") && url.contains("X-Amz-Credential=TESTKEY")) {
                var expiry = System.currentTimeMillis() + 900_000;
                validation.token(new Token(validation.tokenValue(), Set.of(), expiry, "iam", null));
            } else {
                validation.error("invalid_token", null, null);
            }
        }
    }

    @Override
    public void configure(Map<String, ?> configs, String mechanism, List<AppConfigurationEntry> entries) {}

    @Override
    public void close() {}
}
