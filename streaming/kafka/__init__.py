"""Kafka: consuming, publishing, and a local broker."""
