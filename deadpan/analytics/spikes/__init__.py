"""What a spike is. Alerts, backtests and the chart all ask this one rule."""
