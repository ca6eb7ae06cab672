"""Where Kafka is, and how to sign in to it."""

from dataclasses import dataclass

from pydantic import BaseModel, ConfigDict


class KafkaSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    brokers: str | None = None

    @property
    def kafka(self) -> "Brokers | None":
        return None if self.brokers is None else Brokers(self.brokers)


@dataclass(frozen=True)
class Brokers:
    """All that a client needs to connect. As text it is only the address, never a secret."""

    servers: str

    def __str__(self) -> str:
        return self.servers
