from hpcconsole.cli.main import program

program()
