"""Every kind of alert. A new one is a module with its `Alert` and `Rule`, named here."""

from deadpan.delivery.alerts.silence import Silence, SilenceRule
from deadpan.delivery.alerts.spike import Spike, SpikeRule

AnyAlert = Spike | Silence
RULES = (SpikeRule, SilenceRule)
