"""Fine yaw for near faces: the hierarchical temporal model of Demirkus et al. (2014)."""
