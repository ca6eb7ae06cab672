"""Passing flagged posts on to Kafka or a webhook, at least once."""
