#!/usr/bin/env bash
# Makes stores in forms that few sites have, beside those of stores.sh.
set -euo pipefail

keytool=(keytool -J-XX:TieredStopAtLevel=1 -noprompt)
export=(openssl pkcs12 -export -passout env:PASSWORD)
encrypt=(openssl pkcs8 -provider legacy -provider default -topk8 -in server.key -passout env:PASSWORD)

"${export[@]}" -in server.plain.pem -nomac -out no-mac.p12
"${export[@]}" -in server.plain.pem -macalg sha384 -out sha384.p12
"${export[@]}" -in server.plain.pem -legacy -keypbe PBE-SHA1-RC4-128 -certpbe PBE-SHA1-RC4-128 -out "it's rc4.p12"
"${keytool[@]}" -J-Dkeystore.pkcs12.macAlgorithm=NONE -importcert -file ca.crt -keystore no-mac-trust.p12 -storepass:env PASSWORD
"${keytool[@]}" -J-Dkeystore.pkcs12.macAlgorithm=HmacPBESHA384 -importcert -file ca.crt -keystore sha384-trust.p12 -storepass:env PASSWORD

# Beside its trusted entry it has two keys. The second is from a CA that is not trusted.
cp both.p12 two-keys.p12
"${export[@]}" -in rogue.plain.pem -name second -out second.p12
"${keytool[@]}" -importkeystore -srckeystore second.p12 -srcstorepass:env PASSWORD -destkeystore two-keys.p12 -deststorepass:env PASSWORD

cat <("${encrypt[@]}" -v1 PBE-MD5-DES) server.crt >md5-des.pem
cat <("${encrypt[@]}" -v1 PBE-SHA1-RC2-40) server.crt >rc2.pem
cat <(openssl rsa -in server.key -traditional -aes128 -passout env:PASSWORD) server.crt >traditional.pem
openssl x509 -in ca.crt -addtrust clientAuth -setalias ca -trustout -out trusted.pem

pss=(-newkey rsa-pss -pkeyopt rsa_keygen_bits:2048 -nodes)
openssl req -new "${pss[@]}" -keyout pss.key -subj '/O=a\/b'"'"'s/CN=server' |
  openssl x509 -req -CA ca.crt -CAkey ca.key -extfile <(echo subjectAltName=IP:127.0.0.1,DNS:localhost) -out pss.crt
cat pss.key pss.crt ca.crt >pss.plain.pem
"${export[@]}" -in pss.plain.pem -name server -out pss.p12
"${keytool[@]}" -importkeystore -srckeystore pss.p12 -srcstorepass:env PASSWORD -destkeystore pss.jks -deststoretype JKS -deststorepass:env PASSWORD

openssl req -x509 "${pss[@]}" -keyout pss-ca.key -subj "/CN=A CA with RSASSA-PSS" -out pss-ca.pem
openssl req -new -key alice.key -subj /CN=alice |
  openssl x509 -req -CA pss-ca.pem -CAkey pss-ca.key -sigopt rsa_pss_saltlen:digest | cat alice.key - >under-pss.plain.pem
