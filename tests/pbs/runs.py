"""What the tests of whole runs share."""

import json

LONG = '[tests.long]\ncommand = "sleep 300"'


def outcome(user, client):
    user.finish(client, status=1)
    (row,) = user.rows()
    return row["status"], row["reason"]


def queued(user, *options):
    return json.loads(user("queue", "--json", *options).stdout)
