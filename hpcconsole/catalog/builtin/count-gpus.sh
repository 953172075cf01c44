# Holds the GPUs that a vendor's tool finds against those that the scheduler advertises.

# Gres=gpu:a100:2(S:0,1),gpu:3g.20gb:4,mps:200. An entry without a count is one GPU.
slurm_gpus() {
    sed -n 's/([^)]*)//g; s/^ *Gres=//p' | tr , '\n' |
        awk -F: '$1 == "gpu" { n += $NF ~ /^[0-9]+$/ ? $NF : 1 } END { print n + 0 }'
}

pbs_gpus() {
    awk '$1 == "resources_available.ngpus" { n += $3 } END { print n + 0 }'
}

# A card counts once, or in MIG mode once for each instance, of which it may have none.
nvidia_gpus() {
    local split
    split=$(nvidia-smi --query-gpu=index,mig.mode.current --format=csv,noheader 2>&1 |
        awk -F', ' '$2 == "Enabled" { printf " %s: ", $1 }') || split=''
    awk -v split_cards="$split" '
        /^GPU [0-9]+:/ { whole = !index(split_cards, " " $2 " "); n += whole }
        /^[ \t]+MIG / { n += 1 - whole; whole = 0 }
        END { print n + 0 }'
}

distinct() { # pattern
    awk -v pattern="$1" 'match($0, pattern) && !seen[substr($0, RSTART, RLENGTH)]++ { n++ }
        END { print n + 0 }'
}

# One image may hold every vendor's tool, so the first that finds a GPU is believed.
found=0 tried='' complaint=''
ask() { # "tool arguments" counter...
    local tool=${1%% *} listed status=0
    if ((found)) || ! type "$tool" &>/dev/null; then return 0; fi
    tried=yes
    listed=$($1 2>&1) || status=$?
    printf '%s\n' "$listed"
    found=$("${@:2}" <<<"$listed")
    if ((found)); then complaint=''; fi
    if ((status)) && [[ -z $complaint ]]; then
        complaint="$tool fails: $(grep -v -m 1 -E '^(GPU [0-9]+:| +MIG |$)' <<<"$listed" || :)"
    fi
}

case $HPCCONSOLE_SCHEDULER in
slurm) query=(scontrol show node) counter=slurm_gpus ;;
pbs) query=(pbsnodes -H) counter=pbs_gpus ;;
*) skip "only a scheduler advertises GPUs" ;;
esac
record=$("${query[@]}" "$HPCCONSOLE_NODES" 2>&1) ||
    hc_error "${query[0]} could not say how many GPUs are advertised: $record"
advertised=$($counter <<<"$record")
((advertised)) || skip "this node advertises no GPUs"

ask 'nvidia-smi -L' nvidia_gpus
ask 'rocm-smi --showid' distinct '^GPU[[][0-9]+[]]'
ask 'amd-smi list' distinct '^GPU: [0-9]+'
ask 'xpu-smi discovery --dump 1' distinct '^[0-9]+$'
[[ $tried ]] || fail "$advertised GPUs are advertised, and there is no nvidia-smi, rocm-smi," \
    "amd-smi or xpu-smi to find one"
[[ -z $complaint ]] || fail "$advertised GPUs are advertised, and $complaint"

# A site may hide from a job the GPUs that it was not given, even on a node of its own.
given=$(awk -F, '{ print NF }' <<<"${CUDA_VISIBLE_DEVICES:-${ROCR_VISIBLE_DEVICES:-}}")
if ((found > 0 && found == given && given < advertised)); then
    skip "the job was given $given of $advertised GPUs and sees no others;" \
        "ask for all with --set gpus=$advertised"
fi
echo "found $found of $advertised"
((found == advertised)) || fail "$advertised GPUs are advertised, and $found were found"
