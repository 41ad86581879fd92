"""What a run's record shows about its tests, apart from anything that was said."""
