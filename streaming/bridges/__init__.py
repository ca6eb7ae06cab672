"""Live platform streams into Kafka."""
