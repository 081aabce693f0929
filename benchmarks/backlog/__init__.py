"""Times a backlog from process start to last bind, Kubestow beside an unthrottled kube-scheduler."""
