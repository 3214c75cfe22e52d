def name(who):
    return who.title()
