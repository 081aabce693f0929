"""Arrivals and departures on a virtual clock, through Kubestow's decisions and the Karpenter model's."""
