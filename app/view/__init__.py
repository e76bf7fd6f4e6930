"""The live page.

In the run's process, a `View` publishes a digest of the messages. The page's server is a process of its
own that subscribes to it. Plans and status go to its standard input, and orders come from its output.
"""
