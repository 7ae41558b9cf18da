"""The files that hooks append records to, each record once."""
