"""Drafts a first suite from the data, for `dvkit init`. Start reading at `suite`."""
