"""Gives the real kube-scheduler and Kubestow the same random clusters and pods, and compares."""
