"""Each format's reader gives a `Source`, whose columns `inference` then names and types."""
