"""Set-up that any pipeline in this folder can list among its modules."""


def style():
    return {"separator": ", ", "ending": "!"}
