"""The metrics service: predictions in; window results, alerts and Prometheus series out."""
