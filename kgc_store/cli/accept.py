from kgc_store.cli.verdicts import verdict_command

accept = verdict_command("accepted", "Accept predictions: their triples become facts, with who accepted them and when.")
