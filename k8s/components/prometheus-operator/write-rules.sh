#!/bin/sh
# Writes rules.yaml. Kustomize can make a ConfigMap of a plain file, but not the body of another object.
set -eu
cd "$(dirname "$0")"
cat > rules.yaml <<END
# Written by write-rules.sh from monitoring/prometheus/rules.yml. Edit that file, and run the script.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: streamgauge
spec:
$(sed 's/^./  &/' ../../../monitoring/prometheus/rules.yml)
END
