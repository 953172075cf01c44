"""What must hold for every reader, on our own outputs and on other people's."""

import re

from tests.support.readers import format_of, lines_of, read

PROOFS = {
    "hpl": r"End of Tests\.|End of HPC Challenge tests",
    "hpcg": r"result is VALID",
    "stream": r"Solution Validates|^Triad",
    "babelstream": r"^\s*(Triad|Dot)",
    "ior": r"^Finished|^write ",
    "mdtest": r"finished at",
    "fio": r"READ:|WRITE:|^}",
    "nccl": r"Avg bus bandwidth",
    "imb": r"entering MPI_Finalize",
    "perftest": r"^\s*\d+\s+\d+\s+\d+\.\d+.*\n\s*-{20}",
    "iperf3": r"iperf Done|^}|event.:.end",
    "gpu-burn": r"GPU \d+: OK",
    "nvbandwidth": r"^SUM|^}",
    "dcgmi": r"^\+-+\+-+\+$|}$",
    "stress": r"successful run|^Done\.|Status: PASS",
}
DRESSES = {
    "srun": " 0: {}\n",
    "pdsh": "node-1: {}\n",
    "open mpi": "[1,0]<stdout>:{}\n",
    "hydra": "[0] {}\n",
    "time": "2027-01-04T10:11:12.5 {}\n",
    "colour and CRLF": "\x1b[1;32m{}\x1b[0m\r\n",
    "mpi noise": "{}\n[n1:4242] 3 more processes have sent help message help-mpi-btl.txt / x\n",
}


def check_cuts(name, data):
    """Where one output has several runs, a cut after a whole one leaves a whole output."""
    lines = lines_of(data)
    text = "\n".join(lines)
    proofs = [text.count("\n", 0, m.end()) for m in re.finditer(PROOFS[name], text, re.MULTILINE)]
    proof = proofs[0] if name in ("imb", "perftest") else proofs[-1]
    for cut in range(proof + 1):
        assert read(name, "\n".join(lines[:cut])).fault, f"it passes with {cut} lines"
    half = "\n".join(lines[: proof * 3 // 4]) + "\n"
    if format_of(half):
        assert read(name, f"{text}\n{half}").fault, "a whole run hides a later one that was cut"


def check_dresses(name, data):
    bare = read(name, data)
    for dress, form in DRESSES.items():
        dressed = "".join(map(form.format, lines_of(data)))
        found = read(name, dressed)
        assert format_of(dressed) == name, dress
        assert bool(found.fault) == bool(bare.fault), f"{dress}: {found.reason}"
        assert (found.series, found.note) == (bare.series, bare.note), dress
