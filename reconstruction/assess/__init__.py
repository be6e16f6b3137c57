"""How far the volume, each voxel and each stack can be trusted."""
