"""A long run under churn: `make soak`."""
