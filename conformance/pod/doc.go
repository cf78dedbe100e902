// Package pod runs `zabkeeper pod` as plain processes on loopback, and plays the kubelet's part.
package pod
