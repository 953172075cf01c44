# Sets the job's environment aside, as text, for the user's shells. The runner itself goes on with
# none of it, and it runs under `bash -p`, which takes no functions or options from outside.

# The profiles and the setup ran on the login node too. What they did there is taken back, unless
# the scheduler has changed it since.
for hc_after in "${!HC_AFTER_@}"; do
    hc_name=${hc_after#HC_AFTER_} hc_before=HC_BEFORE_${hc_after#HC_AFTER_}
    [[ ${!hc_name-} == "${!hc_after}" ]] || continue
    if [[ ${!hc_before+set} ]]; then
        export "$hc_name=${!hc_before}"
    else
        unset "$hc_name"
    fi
done

# A decimal comma or a translated message must not change a verdict, so all jobs get one locale.
unset LANG LANGUAGE "${!LC_@}"
export LANG=C.UTF-8
hc_letter=$'\xc3\xa9'
if ((${#hc_letter} != 1)); then # an old system, which lacks it
    LANG=C
fi
hc_locale=$LANG

unset FUNCNEST POSIXLY_CORRECT # options, in all but name
printf -v HPCCONSOLE_JOB_START '%(%s)T' -1
export -n SHELLOPTS BASHOPTS PWD OLDPWD SHLVL "${!hc_@}" "${!HC_@}"
export HPCCONSOLE_RUN HPCCONSOLE_SCHEDULER HPCCONSOLE_NODES HPCCONSOLE_JOB_START
hc_umask=$(umask)
hc_startup_file=${BASH_ENV-} hc_loaded=${LOADEDMODULES-}
hc_path=$PATH hc_login_shell=${SHELL-}
hc_variables=()
for hc_name in $(compgen -e); do
    hc_variables+=("$hc_name=${!hc_name-}")
    if [[ $hc_name != HPCCONSOLE_* && $hc_name != HOSTNAME ]]; then
        unset "$hc_name" 2>/dev/null
    fi
done
PATH=/usr/bin:/bin:$hc_path
umask 077

# One command for them all takes each case half the time that one for each would.
printf -v hc_environment '%q ' builtin export "${hc_variables[@]}"

hc_keep_state() { # one command: what every user's shell begins with from now on
    hc_state="builtin unset BASH_ENV; command exec 9<&-; $1 2>/dev/null"
}
hc_keep_state "builtin umask $hc_umask; $hc_environment"

hc_user_shell() { # argument...: becomes a new bash, which first runs the text on stdin
    # Without SHELL, each bash would ask the site's user directory for it.
    SHELL=$hc_login_shell BASH_ENV=/dev/fd/9 exec "$BASH" --norc "$@" 9<&0 </dev/null
}
