// Package access decides who may call the router: by key where a role has keys, and otherwise
// by making sure that the request does not come from a web page.
//
// It keeps digests only, and no error of its quotes a key. It knows no route.
package access
