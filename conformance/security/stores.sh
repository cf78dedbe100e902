#!/usr/bin/env bash
# Makes the tests' certificates and stores in the working directory, under $PASSWORD.
set -euo pipefail

ec=(-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes)
keytool=(keytool -J-XX:TieredStopAtLevel=1 -noprompt)

# issue NAME ISSUER SUBJECT EXTENSION [DAYS] leaves the key and its chain in NAME.plain.pem.
issue() {
  openssl req -new "${key[@]}" -keyout "$1.key" -utf8 -multivalue-rdn -subj "$3" |
    openssl x509 -req -CA "$2.crt" -CAkey "$2.key" -days "${5:-30}" -extfile <(echo "$4") -out "$1.crt"
  cat "$1.key" "$1.crt" "$2.crt" >"$1.plain.pem"
}

for ca in ca rogue-ca; do
  openssl req -x509 "${ec[@]}" -keyout $ca.key -subj "/CN=The CA" -days 30 -out $ca.crt
done
cp ca.crt ca.pem

here=subjectAltName=IP:127.0.0.1
key=(-newkey rsa:2048 -nodes)
issue server ca /CN=server $here,DNS:localhost
key=("${ec[@]}")
issue middle ca "/CN=A CA in the middle" basicConstraints=CA:true
issue renewed middle /CN=renewed $here 10
issue by-name ca /CN=by-name subjectAltName=DNS:localhost
issue elsewhere ca /CN=elsewhere subjectAltName=DNS:elsewhere.invalid
issue alice ca "/O=Example/CN=alice" $here
issue root ca /CN=root $here
issue odd ca '/DC=example/C=DE/ST=#1/L=Köln/O=Doe, "J" \+ <Sons>; a=b\\/OU=x+UID=7/title=Dr/emailAddress=j@example.invalid/CN= odd ' $here
issue expired ca /CN=expired $here -1
issue rogue rogue-ca /CN=alice $here

openssl pkcs12 -export -in server.plain.pem -passout env:PASSWORD -name server -out server.p12
openssl pkcs12 -export -in server.plain.pem -passout env:PASSWORD -legacy -out legacy.p12
cp server.p12 misnamed.jks
cat <(openssl pkcs8 -topk8 -in server.key -passout env:PASSWORD -v1 PBE-SHA1-3DES) server.crt >3des.pem
cat server.crt <(openssl pkcs8 -topk8 -in server.key -passout env:PASSWORD -v2 aes-256-cbc) >aes.pem
cat <(openssl rsa -in server.key -traditional) server.crt | sed 's/$/\r/' >windows.plain.pem

"${keytool[@]}" -importkeystore -srckeystore server.p12 -srcstorepass:env PASSWORD \
  -destkeystore server.jks -deststoretype JKS -deststorepass:env PASSWORD
"${keytool[@]}" -importcert -file ca.crt -keystore trust.jks -storetype JKS -storepass:env PASSWORD
"${keytool[@]}" -importcert -file ca.crt -keystore trust.p12 -storetype PKCS12 -storepass:env PASSWORD
LC_ALL=C.UTF-8 "${keytool[@]}" -importcert -file ca.crt -keystore accented.jks -storetype JKS -storepass "$PASSWORD-é"
cp server.p12 both.p12
"${keytool[@]}" -importcert -file ca.crt -keystore both.p12 -storepass:env PASSWORD

# As Apache's guide has it: a certificate that signs itself and has only a common name, in a file named .jks.
"${keytool[@]}" -genkeypair -keyalg RSA -keysize 2048 -dname cn=localhost -keystore guide.jks -storepass:env PASSWORD
"${keytool[@]}" -exportcert -rfc -keystore guide.jks -storepass:env PASSWORD -file guide.pem
