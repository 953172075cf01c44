import base64
import json
import random
import string
import subprocess
from pathlib import Path
from urllib.parse import quote, quote_plus

import pytest

from hpcconsole.base.redact import Redactor
from hpcconsole.base.text import one_line

DATA = Path(__file__).parents[1] / "data"
S = "made-up-4711"


def knowing(**variables):
    redactor = Redactor()
    for name, value in variables.items():
        redactor.add_variable(name, value)
    return redactor


def invented(seed, length, letters=string.ascii_letters + string.digits):
    return "".join(random.Random(seed).choices(letters, k=length))


@pytest.mark.parametrize(
    "line",
    [
        "API_TOKEN=@",
        "+ export SLURM_JWT=@",
        "++ export 'DB_PASS=@'",
        'declare -x AWS_SECRET_ACCESS_KEY="@"',
        "PGPASSWORD=@ psql",
        ': "${NGC_API_KEY:=@}"',
        "password: @",
        "password = @",
        '{"apiKey": "@", "n": 1}',
        "{'secret': '@'}",
        "using token @ for the pull",
        "the password is @",
        "tool --password @ --verbose",
        "tool --api-key=@",
        "#SBATCH --export=ALL,HF_TOKEN=@,N=4",
        "#PBS -v N=4,LICENSE_KEY=@",
        "mpirun -x MY_KEY=@ -n 2",
        "curl -H 'Authorization: Bearer @' host",
        'curl -H "X-Auth-Token: @" host',
        "curl -u me:@ host",
        "fatal: cannot read https://me:@ATgit.example/x.git",
        "GET https://host.example/x?a=1&access_token=@&b=2",
        "docker login -u me -p @ registry.example",
        "SSHPASS=@ sshpass -e ssh bmc",
        "ipmitool -I lanplus -H bmc -U root -P @ sdr",
        "ipmitool -H bmc -P@ sdr",
        "ipmitool user set password 2 @",
        "ipmi-sensors -h bmc -u root -p @",
        "racadm -r bmc -u root -p @ getsel",
        "ldapsearch -D cn=admin -w @ uid=me",
        "smbclient //files/x -U me%@",
        "openssl rsa -passin pass:@ -in key",
        "echo @ | docker login --password-stdin",
        "machine host.example login me password @",
        "\x1b[1mTOKEN\x1b[0m=@",
    ],
)
def test_a_value_that_was_never_seen_is_known_by_its_name_or_place(line):
    line = line.replace("@", S).replace("AT", "@")
    assert Redactor().mask(line) == Redactor().mask(line.replace(S, "***"))
    assert "4711" not in Redactor().mask(line)
    redactor = Redactor()
    redactor.add_output(line)
    assert redactor.mask(f"refused {S}.") == "refused ***."


@pytest.mark.parametrize(
    "secret",
    [
        "ghp_" + invented(1, 36),
        "hf_" + invented(2, 34),
        "AKIA" + invented(3, 16, string.ascii_uppercase),
        "eyJ" + ".".join(invented(seed, 30) for seed in (4, 5, 6)),
        invented(7, 40),
        base64.b64encode(random.Random(8).randbytes(30)).decode(),
    ],
)
def test_a_value_with_no_name_is_known_by_its_shape(secret):
    assert Redactor().mask(f"got {secret} back") == "got *** back"


def test_a_private_key_goes_whole():
    body = base64.encodebytes(random.Random(1).randbytes(120)).decode()
    text = f"-----BEGIN RSA PRIVATE KEY-----\n{body}-----END RSA PRIVATE KEY-----\n"
    assert not [line for line in body.split() if line in Redactor().mask(text)]


HARMLESS = """\
OMP_NUM_THREADS=4
4 threads ran 1234.5 MB/s in 44 s, 123456789 bytes, 1.123456 s
PASS: test_allreduce_2
pass=3 fail=0 key=value
Time per token: 12.5 ms, tokens=4096000, tokens_per_sec=1234.5
MAX_TOKENS=4096 TOKENIZERS_PARALLELISM=false UCX_IB_PKEY=0x7fff SORT_KEY=bandwidth
SSH_AUTH_SOCK=/tmp/ssh-abc/agent.12 PWD=/home/me TOKEN_FILE=token.txt SSH_KEY=/home/me/.ssh/id
AuthType=auth/munge
cat: /etc/passwd: Permission denied
error: invalid token: No such user
syntax error near unexpected token `fi'
Permission denied (publickey,password).
docker://ubuntu:22.04@sha256:9b8dec3bf938bc80fbe758d856e96fdfab5f56c39d44b0cff351e847bb1b01ea
ssh://me@host:22/x http://host:8080/a
commit 0a038ba7c0f57ce26312a713eccd2b13e0421276
GPU-8d2f1c3a-7b4e-4f60-9a1d-52c3e6b7f809 at 0x00007f3a9c2b1d40
_ZN4core3fmt5write17h5bE0a1F2c3D4e5F6E MPIDI_CH3I_SMP_init cudaErrorIllegalAddress
/opt/spack/linux-rhel8-zen2/gcc-12.2.0/openmpi-4.1.5-x7kq2mzp4vbn6tyw3hrc5jdl2fsa7ge4/lib
NVIDIA A100-SXM4-80GB on x1000c0s0b0n0 with mlx5_0:1,mlx5_1:1
export API_TOKEN=$(cat ~/.token); curl -H "Authorization: Bearer $API_TOKEN"
production is testing https://example.org
"""


def test_ordinary_output_stays_as_it_is():
    redactor = knowing(
        OMP_NUM_THREADS="4",
        UCX_NET_DEVICES="mlx5_0:1,mlx5_1:1",
        GPU="A100-SXM4-80GB",
        MAX_TOKENS="4096",
        DB_PASSWORD="1234",
        OTHER_PASSWORD="123456",
        API_TOKEN="production-4711-x",
        WEBHOOK_URL="https://hooks.example/4711",
    )
    redactor.add_script(HARMLESS)
    for text in (HARMLESS, *(path.read_text() for path in (DATA / "osu").glob("*.txt"))):
        redactor.add_output(text)
        assert redactor.mask(text) == text
    assert redactor.mask("DB_PASSWORD=1234, or 123456") == "DB_PASSWORD=***, or ***"


def test_a_known_value_is_hidden_however_bash_or_a_url_writes_it():
    chance = random.Random(3)
    odd = " '\"\\$`!&;|<>(){}[]*?#~%,@:/=+é"
    for _ in range(60):
        pieces = ["".join(chance.choices("QXZJ", k=3)) + chance.choice(odd) for _ in range(4)]
        secret = "".join(pieces) + "QX7"
        script = (
            'set -x; : "$V"; W=$V; export "U=$V"; set +x; declare -p V; printf "%q\\n" "$V"; '
            'echo "<$V>"; printf %s "$V" | base64'
        )
        ran = subprocess.run(
            ["bash", "-c", script], env={"V": secret, "LC_ALL": "C.UTF-8"}, capture_output=True
        )
        text = (ran.stdout + ran.stderr).decode()
        text += f"{quote(secret)} {quote_plus(secret)} {json.dumps(secret)}"
        masked = knowing(API_TOKEN=secret).mask(text)
        assert not set("QXZJ") & set(masked), (secret, masked)


def test_what_a_cut_leaves_of_a_known_value_is_hidden():
    secret = "correct-horse-4711-battery"
    redactor = knowing(PASSWORD=secret)
    for kept in range(4, len(secret)):
        assert redactor.mask(one_line(f"saw {secret} and more", kept + 7)) == "saw ***..."
    for kept in range(8, len(secret)):
        assert redactor.mask(f"saw {secret[:kept]}") == "saw ***"
        assert redactor.mask(f"{secret[-kept:]} was refused") == "*** was refused"


@pytest.mark.parametrize("name", ["MY_KEY", "GH_PAT", "dbPassword", "SECRET_KEY_BASE", "token"])
def test_even_a_plain_word_is_hidden_under_a_secrets_name(name):
    assert knowing(**{name: "swordfish"}).mask("it is swordfish") == "it is ***"


def test_a_dumped_value_goes_with_its_spaces():
    redactor, dump = Redactor(), "A=1\nPASSPHRASE=correct horse battery\nB=2\n"
    redactor.add_output(dump)
    assert redactor.mask(dump) == "A=1\nPASSPHRASE=***\nB=2\n"


def test_a_value_with_a_harmless_name_is_secret_by_its_shape_or_its_use():
    digits = invented(1, 32, "0123456789abcdef")
    redactor = knowing(THING=digits, GIT_COMMIT=digits[::-1], t="swordfish", u="marlin")
    redactor.add_variable("API_TOKEN", "${t}")
    redactor.add_script('tool --password "$u"')
    assert redactor.mask(f"{digits} {digits[::-1]} swordfish marlin") == (
        f"*** {digits[::-1]} *** ***"
    )


def test_a_secret_from_a_file_is_known_by_what_the_script_prints_before_it():
    redactor, digits = Redactor(), invented(1, 40, "0123456789abcdef")
    redactor.add_script('API_TOKEN=$(cat ~/.token); echo "going in with $API_TOKEN"')
    redactor.add_output(f"going in with {S}\n")
    assert redactor.mask(f"{S} and {digits}") == "*** and ***"


def test_a_quoted_setup_command_loses_its_arguments():
    redactor = Redactor()
    redactor.add_setup("module load gcc\nSITE=blue unlock -q 'open sesame' && ulimit -l unlimited")
    assert redactor.mask("failed at `SITE=blue unlock -q 'open sesame'`: no") == (
        "failed at `SITE=*** *** -q '*** ***'`: no"
    )
    assert redactor.mask("+ unlock -q 'open sesame'") == "+ unlock -q '*** ***'"
    assert (
        redactor.mask("at `module load gcc; unlock sesame`") == "at `module load gcc; unlock ***`"
    )
    for text in ("failed at `module load gcc`", "try ulimit -l unlimited"):
        assert redactor.mask(text) == text


def test_a_secret_for_each_of_many_jobs_is_found():
    redactor, secrets = Redactor(), [f"job-{invented(seed, 9)}" for seed in range(3000)]
    redactor.add_output("".join(f"TOKEN={secret}\n" for secret in secrets))
    assert set(redactor.mask(" ".join(secrets)).split()) == {"***"}


@pytest.mark.parametrize("spell", [repr, ascii, json.dumps, lambda text: repr(text.encode())])
def test_a_value_with_both_quotes_is_hidden_as_python_prints_it(spell):
    value = "Open\"sesame'now\\é"
    assert "sesame" not in knowing(API_TOKEN=value).mask(f"got [{spell(value)}]")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("c.json", '{"bmc": {"password": "Opensesame"}}'),
        ("c.yml", "bmc:\n  password: Opensesame\n"),
        ("c.ini", "[bmc]\npassword = Opensesame\n"),
        ("go.sh", "ipmitool -P Opensesame sdr\n"),
        ("go.py", "password = 'Opensesame'\ntoken = tokenizer\n"),
    ],
)
def test_a_secret_in_a_tests_file_is_hidden_where_it_shows_alone(name, text):
    redactor = Redactor()
    redactor.add_file(name, text)
    assert redactor.mask("tried Opensesame with tokenizer") == "tried *** with tokenizer"


def test_words_and_ports_that_are_no_passwords_stay():
    line = "BYPASS=fastlane COMPASS=northwest ipmitool -p 6230 sdr"
    assert Redactor().mask(line) == line
