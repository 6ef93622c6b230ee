from scenegaze.commands import AddCommand


def register(add: AddCommand) -> None:
    pass
