"""Watch a deployed model: metrics, estimates, drift and alerts for each window of time."""
