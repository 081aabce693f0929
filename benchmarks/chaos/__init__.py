"""Workload churn under faults, watched by a checker that shares no code with the scheduler."""
