"""GPU cards: what pods ask of them, who holds them, and which one a pod gets."""
