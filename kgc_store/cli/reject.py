from kgc_store.cli.verdicts import verdict_command

reject = verdict_command("rejected", "Reject predictions: they leave the store at once and are never proposed again.")
