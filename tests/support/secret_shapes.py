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
    return [line.replace("⏎", "\n").replace("␛", "\x1b") for line in block.strip().split("\n")]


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

SETS = {"first set": TUNED_ON, "second set": WRITTEN_LATER, "third set": WRITTEN_LAST}
