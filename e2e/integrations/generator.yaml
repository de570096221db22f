# Settings of openapi-python-client. Its hooks only tidy the code, which nobody reads here.
post_hooks: []
