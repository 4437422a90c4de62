# Into Junk is spam. Out of Junk is ham, unless it goes to Trash, Drafts or Sent.
# A folder is known by its special use, or else by one of the usual names below.
require ["copy", "environment", "imapsieve", "special-use", "variables",
         "vnd.dovecot.imapsieve", "vnd.dovecot.pipe"];

if environment :matches "imap.user" "*" { set "account" "${1}"; }
if environment :matches "imap.mailbox" "*" { set "to" "${1}"; }
if environment :matches "vnd.dovecot.mailbox-from" "*" { set "from" "${1}"; }

if anyof (specialuse_exists "${to}" "\\Junk", string :is "${to}" ["Junk", "Spam"]) {
  pipe :copy "spamnb-learn" ["spam", "${account}"];
  stop;
}

if anyof (string :is "${from}" "",
          specialuse_exists "${to}" "\\Trash",
          specialuse_exists "${to}" "\\Drafts",
          specialuse_exists "${to}" "\\Sent",
          string :is "${to}" ["Trash", "Deleted Items", "Deleted Messages", "Drafts", "Sent"]) {
  stop;
}

if anyof (specialuse_exists "${from}" "\\Junk", string :is "${from}" ["Junk", "Spam"]) {
  pipe :copy "spamnb-learn" ["ham", "${account}"];
}
