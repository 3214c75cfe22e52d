def greeting():
    """A stage wins over the default of an argument that has its name."""
    return "Hej"
