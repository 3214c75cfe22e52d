def full_greeting(style, name, greeting="Hello"):
    return greeting + style["separator"] + name + style["ending"]
