"""PBS's commands, answering from recordings. qsub runs the job here, if it is told to."""

from tests.pbs import recorded

# A file in `replies` names the recording that a command answers with. In a job's record, the
# id and the name become those of the job that was submitted.
_PLAY = f"""
echo "${{0##*/}} $*" >>HERE/commands
play() {{
    local name=$(cat HERE/replies/$1 2>/dev/null) folder={recorded.FOLDER}
    [[ $name ]] || exit 0
    [[ $name != *.stderr.* ]] || exec >&2
    sed "s/^Job Id: .*/Job Id: 1.vm/; s/^Job: .*/Job: 1.vm/
        s/\\(Job_Name\\|job name\\) = [^,]*/\\1 = $(cat HERE/name 2>/dev/null)/" "$folder/$name"
    exit "$(awk -F'\\t' -v name="$name" '$1 == name {{ print $3 }}' "$folder/index.tsv")"
}}
[[ ! -e HERE/replies/down || $1 == --version ]] || play down
"""
_COMMANDS = {
    "qstat": """
        case $1 in
        --version) play version ;;
        -B) play server ;;
        -Q) play queues ;;
        esac
        [[ -z ${PBS_JOBID-} ]] || play own
        [[ ! -e HERE/replies/history || " $* " != *" -x "* ]] || play history
        [[ -e HERE/name ]] || exit 0
        play job
    """,
    "qselect": """
        [[ -e HERE/name && -e HERE/replies/job ]] || exit 0
        [[ $1 != -x ]] && (play job) | grep -q 'job_state = F' || echo 1.vm
    """,
    "qsub": """
        [[ -e HERE/replies/refusal ]] && play refusal
        sed -n 's/^#PBS -N //p' "${@: -1}" >HERE/name
        if [[ -e HERE/runs ]]; then
            echo n1.example.org >HERE/nodefile
            log=$(printf '%s\\n' "$@" | grep -A1 -x -- -o | tail -n 1)
            PBS_JOBID=1.vm PBS_NODEFILE=HERE/nodefile setsid bash -c '
                bash "$1" &>HERE/spool & echo $! >HERE/pid; wait
                cat HERE/spool HERE/mom >"$2"; rm -f HERE/replies/job
                cp HERE/replies/ended HERE/replies/job' job "${@: -1}" "$log" &>/dev/null &
        fi
        play submit
    """,
    "qdel": "rm HERE/replies/job",
    "pbsnodes": "play vnodes",
    "qmgr": "play resources",
    "pbs_rstat": "play reservations",
    "tracejob": "play trace",
}


class Replay:
    def __init__(self, user):
        self._user = user
        user.configure(scheduler="pbs", output_wait="1s", poll_interval="1s")
        for name, body in _COMMANDS.items():
            user.stand_in(name, _PLAY + body)
        self.answer(
            version="version.txt",
            server="server.txt",
            queues="queues.txt",
            vnodes="vnodes.txt",
            reservations="reservations.txt",
            submit="qsub_ok.txt",
        )

    def answer(self, **recordings):
        for key, name in recordings.items():
            path = self._user.write(f"replies/{key}", name or "")
            if name is None:
                path.unlink()

    def forget_history(self):
        self.answer(history="history_off_x.stderr.txt")

    def run_jobs(self, ended=None, mom_says=""):
        """`ended` is qstat's reply once the job is over, and `mom_says` ends the job's log."""
        self._user.write("runs", "")
        self._user.write("mom", mom_says)
        self.answer(job="qstat_R_fullwide.txt", ended=ended)

    def commands(self, program):
        lines = (self._user.home / "commands").read_text().splitlines()
        return [line for line in lines if line.startswith(program)]
