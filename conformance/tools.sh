# shellcheck shell=bash
# Sourced by conformance/run, benches/run and .ci/run. It installs what they use into one cache
# folder and leaves the system as it is, so no service comes into being.

ROOT=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
CLIENTS=$ROOT/conformance/clients

export LAKEGATE_TOOLS=${LAKEGATE_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/lakegate-tools}
# Python compiles what is imported, once, and not all that is installed.
export PYTHONPYCACHEPREFIX=$LAKEGATE_TOOLS/bytecode
unset PYTHONDONTWRITEBYTECODE
# HTTP clients reach our servers directly, whatever proxy the machine has.
export no_proxy=127.0.0.1${no_proxy:+,$no_proxy}

die() {
  echo "error: $*" >&2
  exit 1
}

need() {
  local program
  for program; do
    command -v "$program" >/dev/null || die "$program is needed and is not on PATH"
  done
}

# provide NAME [FILE...]: runs install_NAME in an empty $LAKEGATE_TOOLS/NAME, unless that folder
# was made by the same recipe from the same files.
provide() (
  name=$1 folder=$LAKEGATE_TOOLS/$1
  shift
  mkdir -p "$LAKEGATE_TOOLS"
  exec 9>"$folder.lock"
  flock 9
  recipe=$(declare -f "install_$name" | cat - "$@" | sha256sum)
  [[ -e $folder/.recipe && $(<"$folder/.recipe") == "$recipe" ]] && exit
  echo "Installing $name in $folder"
  rm -rf "$folder"
  mkdir "$folder"
  cd "$folder" || exit
  "install_$name" "$@"
  echo "$recipe" >.recipe
)

# Unpacks Debian packages here, with those of their dependencies that the system lacks.
unpack() {
  need apt-get dpkg-deb
  local package fetch=(apt-get install -qq --download-only --reinstall --no-install-recommends
    -o "Dir::Cache::archives=$PWD/archives" -o Debug::NoLocking=true
    -o "APT::Sandbox::User=$(id -un)" "$@")
  mkdir -p archives/partial
  "${fetch[@]}" || { apt-get -qq update && "${fetch[@]}"; }
  for package in archives/*.deb; do dpkg-deb --extract "$package" .; done
  rm -r archives
}

install_debian() {
  unpack mariadb-server-core mariadb-client-core mariadb-client libmariadb3 sysbench haproxy
}

install_mysql() {
  need micromamba
  micromamba create --quiet --yes --override-channels --channel conda-forge --prefix "$PWD/env" \
    mysql-server=8.4.2 mysql-client=8.4.2
}

# The server, with a Java of its own.
install_trino() {
  need micromamba
  micromamba create --quiet --yes --override-channels --channel conda-forge --prefix "$PWD/env" \
    trino-server=434
}

# Only its jars and their launcher. They hold the Thrift server, beeline and Hive's JDBC driver.
install_spark() {
  "$LAKEGATE_TOOLS/python/bin/pip" download --quiet --disable-pip-version-check --no-deps \
    pyspark==4.0.1
  tar --extract --no-same-owner --strip-components 2 --file pyspark-4.0.1.tar.gz \
    pyspark-4.0.1/deps/{bin,jars}
  rm pyspark-4.0.1.tar.gz
}

# Its services' jars, and a program that writes segments with them.
install_druid() {
  need mvn javac
  cp "$1" .
  mvn --quiet --batch-mode org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies \
    -DincludeScope=runtime -DoutputDirectory=lib
  javac -proc:none -encoding UTF-8 -cp 'lib/*' -d . "$2"
}

install_kerberos() { unpack krb5-kdc krb5-admin-server; }

install_zookeeper() { unpack libzookeeper-java; }

install_redis() { unpack redis-server; }

# An S3 store.
install_seaweedfs() {
  need micromamba
  micromamba create --quiet --yes --override-channels --channel conda-forge --prefix "$PWD/env" \
    seaweedfs=4.18
}

install_chromium() { unpack chromium-headless-shell fonts-dejavu-core; }

# What checks the files in config/deploy.
install_operators() { unpack keepalived prometheus systemd; }

install_loopback() {
  need cc
  cc -shared -fPIC -Wall -Werror -o loopback.so "$1"
}

install_python() {
  need python3
  python3 -m venv .
  bin/pip install --quiet --disable-pip-version-check --no-compile --requirement "$1"
}

# It has an environment of its own, as it holds back packages that the tests use.
install_dbt() { install_python "$1"; }

install_go() {
  need go
  go -C "$CLIENTS/go" build -buildvcs=false -o "$PWD/client" .
}

install_java() {
  need mvn javac
  local artifact
  for artifact in com.mysql:mysql-connector-j:8.4.0 io.trino:trino-jdbc:476 \
    io.trino:trino-cli:476:jar:executable; do
    mvn --quiet --batch-mode org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy \
      -Dartifact="$artifact" -DoutputDirectory=. -Dmdep.stripVersion
  done
  javac -Xlint:all -Werror -encoding UTF-8 -d . "$@"
}

install_linkis() {
  need mvn javac
  mvn --quiet --batch-mode org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies \
    --file "$1" -DoutputDirectory="$PWD" -DexcludeGroupIds=org.apache.logging.log4j
  javac -Werror -encoding UTF-8 -cp './*' -d . "$2"
  jar --create --file task.jar ./*.class
}

# The text of the TPC-DS queries, from Spark's own tests.
install_tpcds() {
  need mvn jar
  mvn --quiet --batch-mode org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy \
    -Dartifact=org.apache.spark:spark-sql_2.13:4.0.1:jar:tests -DoutputDirectory=. -Dmdep.stripVersion
  jar --extract --file spark-sql_2.13-tests.jar tpcds/
  mv tpcds/*.sql .
  rm -r tpcds spark-sql_2.13-tests.jar
}

install_node() {
  need node npm
  cp "$@" .
  node --check client.mjs
  npm ci --silent --ignore-scripts
}

install_componentize_py() {
  need python3
  python3 -m venv .
  bin/pip install --quiet --disable-pip-version-check componentize-py==0.25.1
}

install_componentize_js() {
  need node npm
  cp "$@" .
  npm ci --silent --ignore-scripts
}

provide_python() { provide python "$ROOT/conformance/requirements.txt"; }

# What both the tests and the benchmarks use.
provide_basics() {
  need openssl setpriv
  provide_python
  provide debian
  provide go "$CLIENTS"/go/*
}

provide_java_and_node() {
  provide java "$CLIENTS"/java/*.java
  provide node "$CLIENTS"/node/{client.mjs,package.json,package-lock.json}
}

# What the conformance tests use.
provide_all() {
  provide_basics
  provide mysql
  provide spark
  provide kerberos
  provide loopback "$ROOT/conformance/harness/loopback.c"
  provide trino
  provide zookeeper
  provide druid "$ROOT"/conformance/druid/{pom.xml,Segments.java}
  provide tpcds
  provide linkis "$CLIENTS"/linkis/{pom.xml,LinkisTask.java}
  provide redis
  provide seaweedfs
  provide chromium
  provide dbt "$CLIENTS/dbt/requirements.txt"
  provide operators
  provide componentize_py
  provide componentize_js "$ROOT"/conformance/componentize/package{,-lock}.json
  provide_java_and_node
}

build_gateway() (
  cd "$ROOT" || exit
  [[ $1 == debug ]] || exec scripts/build-tuned
  # With a test among the targets, the dependencies are those that `cargo test` has built.
  scripts/cargo build --workspace --bin lakegate --test engines --features kerberos &&
    realpath "${CARGO_TARGET_DIR:-target}/debug/lakegate"
)

# provide_gateway debug|tuned: builds the gateway, unless LAKEGATE names one.
provide_gateway() {
  LAKEGATE=${LAKEGATE:-$(build_gateway "$1")}
  [[ -x $LAKEGATE ]] || die "LAKEGATE is $LAKEGATE, which is not a program"
  LAKEGATE=$(realpath "$LAKEGATE")
  export LAKEGATE
}
