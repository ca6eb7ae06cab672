"""Passing chosen posts on to Kafka or a webhook, at least once."""
