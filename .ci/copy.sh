# Sourced by the scripts that need a build of their own. Moves into a copy of the checkout, under
# a temporary folder $work that goes away on exit.
cd "$(dirname "$0")/.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/fastml"
git ls-files -z --cached --others --exclude-standard | xargs -0 cp --parents -t "$work/fastml"
cd "$work/fastml"
export PYTHONPATH="$PWD"
