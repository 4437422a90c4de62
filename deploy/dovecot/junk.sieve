# Runs before the user's own script. It stops at spam, which is so neither redirected nor answered.
require ["fileinto", "mailbox", "envelope", "subaddress", "variables"];

if envelope :user :matches "to" "*" { set "user" "${1}"; }
if envelope :domain :matches "to" "*" { set "domain" "${1}"; }

if anyof (
  header :is "X-Spam-Tag-Only" "all",
  header :contains "X-Spam-Tag-Only" "<${user}@${domain}>"
) {
  # Not `keep`, which would go on to the user's script.
  fileinto "INBOX";
  stop;
}

if header :is "X-Spam-Flag" "YES" {
  fileinto :create "Junk";
  stop;
}
