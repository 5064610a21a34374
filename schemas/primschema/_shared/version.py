"""The version of both distributions, primprep and primtrain. Their builds read it from here."""

VERSION = "0.1.0"
