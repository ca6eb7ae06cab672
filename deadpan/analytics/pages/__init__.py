"""The mailable report, and the charts and post cards that the dashboard shares with it."""
