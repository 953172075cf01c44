# Holds the GPUs that a vendor's tool finds against those that the scheduler advertises.
source advertised.sh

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

[[ $HPCCONSOLE_SCHEDULER =~ ^(slurm|pbs)$ ]] || skip "only a scheduler advertises GPUs"
count_advertised "$HPCCONSOLE_NODES"
((advertised)) || skip "this node advertises no GPUs"

ask 'nvidia-smi -L' nvidia_gpus
ask 'rocm-smi --showid' distinct '^GPU[[][0-9]+[]]'
ask 'amd-smi list' distinct '^GPU: [0-9]+'
ask 'xpu-smi discovery --dump 1' distinct '^[0-9]+$'
# A check is run without being asked for this test, and its like say whether a node lacks the tool.
[[ $tried || -z ${HPCCONSOLE_CHECK-} ]] ||
    skip "it needs nvidia-smi, rocm-smi, amd-smi or xpu-smi on the job's PATH; load it in setup"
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
