"""Reading results: aggregations, reports, the dashboard and alerts."""
