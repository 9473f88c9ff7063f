"""Model-written texts that hold a secret. The values are drawn at run time, so a scanner finds none in this file.

In a text, @K@ stands for a key of letters and digits, @H@ for a hexadecimal one, @B@ for base64, @L@ for a key of 900
characters, @U@ for a UUID, @P@ for a password, @S@ for a password with signs and brackets, and @W@ for a plain word.
"""

import random
import re
import string
import uuid
from base64 import b64encode

ALPHANUMERIC = string.ascii_letters + string.digits


def drawn(letter, chance):
    def some(letters, count):
        return "".join(chance.choices(letters, k=count))

    word = chance.choice(["walrus", "narwhal", "quokka", "pangolin"])
    return {
        "K": some(ALPHANUMERIC, 39) + some(string.digits, 1),
        "H": chance.randbytes(20).hex(),
        "B": b64encode(chance.randbytes(31)).decode(),
        "L": some(ALPHANUMERIC, 900),
        "U": str(uuid.UUID(bytes=chance.randbytes(16))),
        "P": word.title() + some(string.digits, 2) + some(string.ascii_letters, 3),
        "S": f"{some(string.ascii_letters, 2)}7{some('([{', 1)}{some(ALPHANUMERIC, 3)}#{some(')]}', 1)}{word}",
        "W": word + "fish",
    }[letter]


def filled(shape, seed=0):
    """A shape's text, and the secret in it."""
    letter = re.search(r"@([A-Z])@", shape)[1]
    value = drawn(letter, random.Random(f"{seed} {shape}"))
    return shape.replace(f"@{letter}@", value), value


def is_removed(shape, redact, seed=0):
    """Whether no five characters in a row are left of the secret."""
    text, value = filled(shape, seed)
    left = redact(text)
    pieces = (value[start : start + 5] for start in range(len(value) - 4))
    return not any(piece in left for piece in pieces if piece not in shape)


def shapes(block):
    return [line.replace("⏎", "\n").replace("␛", "\x1b").replace("⇥", "\t") for line in block.strip().split("\n")]


TUNED_ON = shapes(r"""
"session_token": "@L@"
PRIVATE_KEY='@L@'
DB_PASSWORD_PROD=@W@
DB_PASSWORD_PROD: @P@
api_key_staging = "@K@"
GITHUB_TOKEN_CI=@H@
clientSecretV2: '@K@',
MAILGUN_KEY: @H@
stripe_key = "@K@"
export SIGNING_KEY="@B@"
mapsKey: "@K@"
APP_KEY=base64:@B@
SECRET_KEY_BASE=@H@
DB_PASSWORD=@S@
password: @S@
password = @S@
MYSQL_PWD=@S@ mysql
SMTP_PASS="@S@"
password:⏎  @P@
api_key: >-⏎  @K@
"client_secret":⏎    "@K@"
const apiToken =⏎  '@K@';
Your API key:⏎@K@
SECRET_KEY = (⏎    "@K@"⏎)
- name: DB_PASSWORD⏎  value: @W@
- name: API_TOKEN⏎  value: "@K@"
{"name": "STRIPE_KEY", "value": "@K@"}
{"key":"password","value":"@P@"}
<add key="ClearTextPassword" value="@P@" />
<property name="password">@P@</property>
<key>APIKey</key>⏎<string>@K@</string>
ParameterKey=DBPassword,ParameterValue=@P@
define('DB_PASSWORD', '@W@');
os.Setenv("API_TOKEN", "@K@")
| API_KEY | @K@ |
Authorization: @K@
Authorization: Basic @B@
authorization: ApiKey @B@
Authorization: SSWS @K@
Proxy-Authorization: Negotiate @B@
-H "Authorization: Token token=@H@"
Authorization: AWS4-HMAC-SHA256 Credential=x/y, SignedHeaders=host, Signature=@H@
Authorization: Digest username="a", response="@H@"
headers = {"Authorization": "@U@"}
req.Header.Set("Authorization", "Bot @K@")
Cookie: theme=dark; sessionid=@K@
Set-Cookie: sid=@H@; Path=/; HttpOnly
curl --cookie "session=@K@" x
curl -b 'sid=@K@' x
"cookie": "a=1; connect.sid=s%3A@K@"
tool --api-key @K@
tool --client-secret=@K@ --verbose
tool --password @W@ --host x
docker login -u me -p @P@ registry
az login --service-principal -u x -p '@S@'
sshpass -p @W@ ssh host
mysql -u root -p@P@ shop
redis-cli -h x -a @P@ ping
sqlcmd -S x -U sa -P "@S@"
keytool -storepass @P@ -list
curl -u me:@P@ x
gh secret set NPM_TOKEN --body @K@
npm config set //r.example/:_authToken @U@
aws configure set aws_secret_access_key @K@
ENV API_TOKEN @K@
CREATE USER app WITH PASSWORD '@W@';
alter role app password '@S@';
CREATE USER 'a'@'%' IDENTIFIED BY '@W@';
requirepass @W@
    client-key-data: @L@
    token: @K@
kind: Secret⏎data:⏎  url: @B@
{"auths": {"r.example": {"auth": "@B@"}}}
"identitytoken": "@K@"
//r.example/:_authToken=@U@
_auth=@B@
//r.example/:_password=@B@
machine example.com login me password @W@
machine example.com⏎  login me⏎  password @P@
db:5432:shop:app:@P@
app:@P@@tcp(db:3306)/shop
Server=db;User Id=sa;Password=@W@;Encrypt=true
host=db user=app password=@W@ sslmode=require
jdbc:postgresql://db/shop?user=a&password=@W@&ssl=true
jdbc:oracle:thin:scott/@P@@db:1521
amqps://me@corp.example:@S@@mq.example/v
https://@H@@o1.ingest.example/2
AccountName=a;AccountKey=@B@;EndpointSuffix=x
https://a.example/b?sv=2024&sig=@K@%3D
␛[1mpassword␛[0m: ␛[32m@P@␛[0m
␛[01;31m␛[KAPI_KEY␛[m␛[K=@K@
␛[31mghp_␛[0m@K@
use nvapi-@K@
use dckr_pat_@K@
use tskey-auth-@K@
use sb_secret_@K@
use glrt-@K@
the password for staging is @P@
user.setPassword("@P@")
spring.datasource.password=@W@
""")

WRITTEN_LATER = shapes(r"""
REDIS_PASSWORD_REPLICA="@P@"
adminPasswordStaging = '@P@'
TWILIO_AUTH_TOKEN_2=@H@
set OPENWEATHER_KEY=@H@
$env:AZURE_CLIENT_SECRET = "@K@"
setx COHERE_API_KEY "@K@"
declare -x VAULT_UNSEAL_KEY="@B@"
DEPLOY_TOKEN ?= @K@
ARG SENTRY_AUTH_TOKEN=@H@
      - POSTGRES_PASSWORD=@W@
docker run -e MONGO_INITDB_ROOT_PASSWORD=@S@ mongo
helm install x --set auth.rootPassword=@P@,replicas=2
kubectl create secret generic db --from-literal=password='@S@'
terraform apply -var="db_password=@P@"
java -Djavax.net.ssl.keyStorePassword=@W@ -jar a.jar
openssl pkcs12 -export -passout pass:@P@
gpg --batch --passphrase @P@ -d a.gpg
wget --http-password=@W@ x
vercel deploy --token @K@ --prod
ngrok config add-authtoken @K@
mongosh -u admin -p @P@ shop
ldapsearch -D cn=admin -w @P@ -b dc=x
helm registry login r.example -u me -p @K@
oc login --token=@K@ --server=x
echo "@K@" | docker login --password-stdin
htpasswd -b users me @P@
private static final String API_SECRET = "@K@";
const char *wifi_password = "@W@";
#define MQTT_PASSWORD "@P@"
let api_key: &str = "@K@";
var password string = "@P@"
val signingSecret: String = "@H@"
'secret_access_key' => '@K@',
:password => "@W@"
config :app, secret_key_base: "@B@"
$db_pass = '@S@';
os.environ.setdefault("SERVICE_API_KEY", "@K@")
token = os.getenv("TOKEN", "@K@")
const key = process.env.API_KEY || "@K@";
client = Client(api_key="@U@")
auth=("me", "@P@")
storePassword "@P@"
<Password>@S@</Password>
<server><passphrase>@W@</passphrase></server>
<input name="csrf_token" value="@K@">
<setting apiKey="@K@"/>
{"Name":"db_password","Value":"@P@"}
{\"name\": \"API_KEY\", \"value\": \"@K@\"}
- key: SESSION_SECRET⏎  value: @H@
variable "api_token" {⏎  default = "@K@"⏎}
"refresh_token":"1//0@K@"
"SecretAccessKey": "@B@",
"SessionToken": "@L@"
"primaryConnectionString": "Endpoint=sb://x/;SharedAccessKey=@B@"
encryption_key: |⏎  @B@⏎  @B@
db_password =⏎    "@P@"
export TOKEN=\⏎@K@
PrivateKey = @B@
PresharedKey = @B@
psk="@P@"
wpa_passphrase=@W@
bindpw @P@
aws_session_token = @L@
npmAuthToken: "@U@"
<NpmToken>@K@</NpmToken>
default login anonymous password @P@
X-Auth-Token: @H@
PRIVATE-TOKEN: @K@
Ocp-Apim-Subscription-Key: @H@
x-functions-key: @B@
> authorization: bearer @K@
Authorization: GenieKey @U@
Authorization: OAuth oauth_consumer_key="a", oauth_signature="@K@"
proxy_set_header Authorization "Basic @B@";
xhr.setRequestHeader('Authorization', 'Token @H@')
< set-cookie: __Secure-next-auth.session-token=@K@; Secure
document.cookie = "auth=@K@; path=/"
Cookie: JSESSIONID=@H@
GET /v1/geo?q=x&apikey=@K@&lang=en
https://example.com/cb#access_token=@K@&state=1
grant_type=password&username=a&password=@P@
mongodb+srv://app:@S@@c0.example/shop
Driver={x};Uid=sa;Pwd={@P@};
smtp://apikey:@K@@smtp.example:587
ALTER USER app IDENTIFIED WITH mysql_native_password BY '@P@';
CREATE LOGIN app WITH PASSWORD = N'@S@';
SET PASSWORD FOR 'a'@'b' = '@P@';
CREATE ROLE r LOGIN ENCRYPTED PASSWORD '@W@' VALID UNTIL 'infinity';
␛[36mDB_PASSWORD␛[39m␛[90m=␛[39m@P@
␛[34;1m"token"␛[0m␛[1;39m: ␛[0m␛[0;32m"@K@"␛[0m
Root Token: @K@
my api key is @K@
Admin password (temporary): @P@
**API key**: `@K@`
use lsv2_pt_@H@_0123456789
use figd_@K@
use ATATT3@K@=
use pscale_pw_@K@
use sntryu_@H@
use hvs.@K@
""")

WRITTEN_LAST = shapes(r"""
LDAP_BIND_PASSWORD_OLD='@S@'
ELASTIC_PASSWORD: "@W@"
rabbitmq_default_pass: @P@
GRAFANA_ADMIN_PW=@P@
NEXTAUTH_SECRET=@B@
JWT_SECRET=${JWT_SECRET:-@K@}
algolia.admin.key=@H@
DD_APP_KEY: @H@
"weatherApiKeyBackup": "@H@"
webhook_secret_eu: @K@
+API_TOKEN=@U@
    42→  apiKey: "@K@",
config/prod.env:3:MAIL_PASSWORD=@S@
self.client_secret = "@K@"
Password     : @P@
opts := Options{Password: "@P@", DB: 0}
new NetworkCredential("me", "@P@")
.withSecretKey("@B@")
props.put("sasl.password", "@P@");
config.set('api_token', '@K@')
ConvertTo-SecureString "@P@" -AsPlainText
Connect-Db -Password '@S@'
PGPASSWORD=@W@ psql -h db
rclone config create s3 --s3-secret-access-key @K@
twine upload -u __token__ -p @K@
cf login -a api -u me -p @W@
stripe listen --api-key '@K@'
--db-password=@S@ --db-host=x
git config --global github.token @H@
heroku config:set SECRET_TOKEN=@H@
curl -H 'X-API-KEY: @U@' x
curl -H "Cookie: _app_session=@B@" x
curl -d '{"user":"a","password":"@S@"}' x
'Authorization': 'Splunk @U@',
AUTHORIZATION=Bearer @K@
HTTP_AUTHORIZATION: Basic @B@
{"name": "Authorization", "value": "Bearer @K@"}
{ name: 'SMTP_PASSWORD', value: '@P@' }
+        - name: REDIS_PASSWORD⏎+          value: "@P@"
<entry key="db.password">@P@</entry>
Enter password:⏎@P@
"private_key":⏎  "@L@"
GRANT ALL ON a.* TO b IDENTIFIED BY "@P@";
CREATE USER MAPPING FOR a SERVER b OPTIONS (user 'a', password '@W@');
sqlserver://db:1433;user=sa;password=@S@;encrypt=true
redis://default:@K@@cache.example:6379
client-key-data: @B@
machine api.example login me@x.example password @U@
␛[32m✔␛[0m Secret key: ␛[1m@K@␛[22m
The new token is `@K@`.
""")

WRITTEN_UNSEEN = shapes(r"""
export STRIPE_WEBHOOK_SECRET_LIVE=@K@
DB_PASSWORD_STAGING="@P@"
set "SMTP_PASS=@P@"
setx AZURE_CLIENT_SECRET "@K@"
$env:GRAFANA_TOKEN = '@K@'
set -gx MAILGUN_KEY @H@
ENV RAILS_MASTER_KEY @H@
docker run -e MYSQL_ROOT_PASSWORD=@S@ mysql:8
heroku config:set SECRET_KEY_BASE=@H@ -a shop
kubectl create secret generic db --from-literal=password='@P@'
gh secret set DEPLOY_TOKEN --body "@K@"
aws configure set aws_secret_access_key @K@
aws ssm put-parameter --name /prod/db/password --value "@P@" --type SecureString
az login --service-principal -u 1234 -p @P@ --tenant acme
vault kv put secret/db password=@P@
mysqldump -uroot -p@P@ shop > dump.sql
redis-cli -h cache.internal -a @P@ ping
sshpass -p '@P@' ssh deploy@web1
curl -u admin:@P@ https://jenkins.acme.io/api/json
sqlcmd -S db1 -U sa -P '@S@' -Q "select 1"
ldapsearch -x -D cn=admin,dc=acme -w @P@ -b dc=acme
keytool -list -keystore app.jks -storepass @P@
openssl pkcs12 -export -in c.pem -passout pass:@P@
echo "@P@" | docker login -u ci --password-stdin
helm install pg bitnami/postgresql --set auth.postgresPassword=@P@
terraform apply -var 'db_password=@P@'
mvn deploy -Dgpg.passphrase=@P@
sqlplus scott/@P@@orcl
npm config set //npm.acme.io/:_authToken @U@
wrangler deploy --api-token @K@
htpasswd -b .htpasswd alice @P@
echo 'deploy:@P@' | sudo chpasswd
rabbitmqctl add_user app @P@
spring.datasource.password=@S@
<add key="SendGridApiKey" value="@K@" />
<server><id>nexus</id><username>ci</username><password>@P@</password></server>
<key>APISecret</key>⏎<string>@K@</string>
- name: REDIS_PASSWORD⏎  value: "@P@"
{"ParameterKey": "DBPassword", "ParameterValue": "@P@"}
{"Name":"/prod/api/token","Type":"SecureString","Value":"@K@"}
client_secret: >-⏎  @K@
"password":⏎    "@P@",
define('AUTH_SALT', '@S@');
'password' => env('DB_PASSWORD', '@P@'),
os.environ.setdefault("DJANGO_SECRET_KEY", "@S@")
config :app, Repo, username: "pg", password: "@P@"
const apiKey: string = "@K@";
static final char[] PASSWORD = "@P@".toCharArray();
const SIGNING_KEY: &[u8] = b"@K@";
var jwtKey = []byte("@P@")
#define WIFI_PASS "@P@"
props.put("sasl.password", "@P@");
conn = DriverManager.getConnection(url, "app", "@P@");
requests.get(url, auth=("svc", "@P@"))
new NetworkCredential("svc", "@P@")
storePassword '@P@'
variable "admin_password" {⏎  default = "@P@"⏎}
requirepass @P@
wpa-psk @P@
PrivateKey = @B@
snmp-server community @P@ RW
> Authorization: Splunk @U@
curl -H 'Authorization: @K@' https://api.acme.io
proxy_set_header Authorization "Basic @B@";
req.Header.Set("Authorization", "Token @H@")
curl -H "Ocp-Apim-Subscription-Key: @H@" https://x.io
< Set-Cookie: _shop_session=@K@; path=/; HttpOnly
curl -b 'JSESSIONID=@H@' https://x.io
{"name":"sessionid","value":"@K@","domain":".acme.io"}
.acme.io⇥TRUE⇥/⇥TRUE⇥1799999999⇥auth_token⇥@H@
CREATE ROLE app WITH LOGIN ENCRYPTED PASSWORD 'Pg''@P@';
ALTER USER 'a'@'%' IDENTIFIED WITH caching_sha2_password BY '@P@';
CREATE USER hr IDENTIFIED BY @P@;
SET PASSWORD FOR 'bob'@'localhost' = '@P@';
db.createUser({user:"app",pwd:"@P@",roles:[]})
    client-key-data: @K@
{"auths":{"ghcr.io":{"auth":"@K@"}}}
  .dockerconfigjson: @B@
//pkgs.acme.io/npm/:_password=@P@
machine api.heroku.com⏎  login me@acme.io⏎  password @H@
db1.acme.io:5432:shop:app:@P@
BUNDLE_GEMS__CONTRIBSYS__COM: "a1b2c3d4:@P@"
app:@P@@tcp(db:3306)/shop?parseTime=true
Server=db;Database=shop;User Id=sa;Pwd={@P@};
jdbc:oracle:thin:app/@P@@db:1521/orcl
amqps://app:@P@@mq.acme.io:5671/prod
redis://:@P@@cache:6379/0
SENTRY_DSN=https://@H@@o12.ingest.sentry.io/55
Endpoint=sb://a.servicebus.windows.net/;SharedAccessKeyName=Root;SharedAccessKey=@B@
GET /v1/geo?q=oslo&appid=1&access_key=@H@ HTTP/1.1 200
␛[32mAPI_TOKEN␛[0m=␛[1m@P@␛[0m
[Note] A temporary password is generated for root@localhost: @S@
Using generated security password: @U@
Unseal Key 1: @K@
{\"level\":\"debug\",\"body\":\"{\\\"refresh_token\\\":\\\"@K@\\\"}\"}
│ DB_PASSWORD │ @P@ │
the staging password is @P@, don't share it
use sk-or-v1-@H@0123456789abcdef01234567 for now
tailscale up tskey-auth-@K@
try sb_secret_@K@ instead
""")

WRITTEN_TO_CHECK = shapes(r"""
export KEYCLOAK_ADMIN_PASSWORD_EU='@S@'
MINIO_ROOT_PASSWORD: @P@
fly secrets set SESSION_SIGNING_KEY=@H@
podman login -u bot -p @P@ quay.io
influx setup --username a --password @S@ --force
gcloud sql users set-password postgres --instance=db --password=@P@
doctl auth init -t @H@
nmcli dev wifi connect Home password @P@
net user deploy @P@ /add
mount -t cifs //nas/share /mnt -o username=me,password=@P@,vers=3.0
jarsigner -keypass @P@ app.jar key0
psql "host=db user=a password='@P@' dbname=x"
ansible_become_pass: @P@
vault_db_password: !unsafe @S@
[smtp]⏎passwd = @P@
password = "@P@" # registry
<property name="hibernate.connection.password">@P@</property>
<Resource name="jdbc/db" username="a" password="@P@"/>
{"key":"STRIPE_SECRET","type":"encrypted","value":"@K@"}
"env": [{"name": "PGPASSWORD", "value": "@P@"}]
- key: JWT_SECRET⏎  sync: false⏎  value: @P@
secretAccessKey:⏎  @K@
let apiToken = Secret::new("@K@".to_string());
private val dbPassword by lazy { "@P@" }
my $db_pass = '@P@';
ftp.login("deploy", "@P@")
$pdo = new PDO($dsn, 'app', '@P@');
Sys.setenv(GITHUB_PAT = "@H@")
builder.clientSecret("@K@").build()
ENV['AIRBRAKE_API_KEY'] ||= '@H@'
await page.fill('#password', '@P@')
Authorization: Zoho-oauthtoken 1000.@K@
http GET api.acme.io Authorization:"Key @K@"
headers: { Authorization: `Bearer @K@` }
cookie: locale=en; connect.sid=s%3A@K@
X-CSRF-Token: @K@
ALTER LOGIN sa WITH PASSWORD = '@P@' OLD_PASSWORD = 'x';
CREATE USER etl PASSWORD='@P@' DEFAULT_ROLE=loader;
ACL SETUSER app on >@P@ ~* +@all
users:⏎- name: admin⏎  user:⏎    token: @K@
"identitytoken": "@K@"
//registry.acme.io/:_auth="@K@"
machine git.acme.io login ci password @S@ account x
clickhouse://default:@P@@ch:9000/db
Host=db;Username=app;Password='@P@';Pooling=true
sasl.jaas.config=PlainLoginModule required username="a" password="@P@";
2026-03-01 DEBUG Config(host='db', password=SecretStr('@P@'), port=5432)
␛[1;33mPassword for the elastic user:␛[0m @P@
new key is gsk_@K@0123456789ab
ops_eyJ@L@
""")

SETS = {
    "first set": TUNED_ON,
    "second set": WRITTEN_LATER,
    "third set": WRITTEN_LAST,
    "fourth set": WRITTEN_UNSEEN,
    "fifth set": WRITTEN_TO_CHECK,
}

_OPENINGS_OF_MISSES = (
    "rabbitmqctl",
    "snmp-server",
    '{"name":"sessionid"',
    "BUNDLE_GEMS",
    "conn = DriverManager",
    "ftp.login",
    "doctl",
    "net user",
    "private val dbPassword",
    "$pdo",
    "Sys.setenv(GITHUB_PAT",
    "ACL SETUSER",
)
MISSED = [shape for shape in WRITTEN_UNSEEN + WRITTEN_TO_CHECK if shape.startswith(_OPENINGS_OF_MISSES)]
"""Each would need a rule of its own, which every text would pay for."""
