import java.util.Map;
import org.apache.kafka.common.errors.InvalidConfigurationException;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.server.policy.CreateTopicPolicy;

/** Rejects topic properties as managed clusters do. The topic's prefix selects the rule. */
public class ManagedTopicPolicy implements CreateTopicPolicy {
    @Override
    public void validate(RequestMetadata request) {
        var config = request.configs();
        switch (request.topic().split("\\.")[0]) {
            case "no-segment-ms" -> {
                if (config.containsKey("segment.ms")) throw new PolicyViolationException("segment.ms");
            }
            case "only-cleanup-policy" -> {
                if (config.size() > 1) throw new InvalidConfigurationException("read-only property");
            }
            case "no-compaction" -> {
                if (config.containsValue("compact")) throw new InvalidConfigurationException("no compaction");
            }
            default -> {}
        }
    }

    @Override
    public void configure(Map<String, ?> configs) {}

    @Override
    public void close() {}
}
