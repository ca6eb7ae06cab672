"""Monitoring Kafka topics."""
