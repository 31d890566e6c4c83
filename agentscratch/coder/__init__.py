"""A coding agent, and the tools and plugins that it is made of."""
