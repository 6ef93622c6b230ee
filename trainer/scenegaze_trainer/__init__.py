"""The workstation side: learns a scene model from recordings or track archives."""
