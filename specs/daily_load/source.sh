# Stands in for a remote service: prints one day's orders, but drops the first request for an odd day.
set -eu
day=$1

mkdir -p build/asked
if [[ $day == *[13579] && ! -e build/asked/$day ]]; then
    touch "build/asked/$day"
    echo "connection reset" >&2
    exit 1
fi
grep "^$day," data/orders.csv || { echo "the source has nothing for $day" >&2; exit 1; }
