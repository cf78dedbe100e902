package main

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path"
	"strings"
	"time"

	"mvdan.cc/sh/v3/interp"
)

func seconds(n float64) time.Duration { return time.Duration(n * float64(time.Second)) }

// nc is a TCP client with the flags of OpenBSD's netcat.
func nc(args []string) error {
	flags := newFlags("nc")
	wait := flags.Float64P("wait", "w", 0, "give up connecting, or end a silent connection, after this many seconds")
	quit := flags.Float64P("quit", "q", -1, "end this many seconds after the input has")
	shutdown := flags.BoolP("shutdown", "N", false, "tell the server when the input ends")
	scan := flags.BoolP("zero", "z", false, "only connect")
	verbose := flags.BoolP("verbose", "v", false, "say that the connection was made")
	ipv4 := flags.BoolP("ipv4", "4", false, "use only IPv4")
	flags.BoolP("numeric", "n", false, "has no effect")
	if err := flags.Parse(args); err != nil || flags.NArg() != 2 {
		return errors.New("give a host and a port")
	}
	network := "tcp"
	if *ipv4 {
		network = "tcp4"
	}
	conn, err := net.DialTimeout(network, net.JoinHostPort(flags.Arg(0), flags.Arg(1)), seconds(*wait))
	if err != nil {
		return err
	}
	defer conn.Close()
	if *verbose {
		fmt.Fprintf(os.Stderr, "Connection to %s %s port [tcp/*] succeeded!\n", flags.Arg(0), flags.Arg(1))
	}
	if *scan {
		return nil
	}
	go func() {
		// If sending fails, the reading below ends too.
		_, _ = io.Copy(conn, os.Stdin)
		if *shutdown || *quit >= 0 {
			_ = conn.(*net.TCPConn).CloseWrite()
		}
		// Debian's netcat waits for the server's end after -q 0, so that the answer is not lost.
		if *quit > 0 {
			time.AfterFunc(seconds(*quit), func() { conn.Close() })
		}
	}()
	for buffer := make([]byte, 32<<10); ; {
		if *wait > 0 {
			_ = conn.SetReadDeadline(time.Now().Add(seconds(*wait))) // It fails only if the read will.
		}
		n, ended := conn.Read(buffer)
		// As in netcat, a connection that was made is a success however it ends.
		if _, err := os.Stdout.Write(buffer[:n]); err != nil || ended != nil {
			return err
		}
	}
}

// wget gets one URL, once. It has GNU's statuses: 4 if there is no answer, and 8 if the answer is an error.
func wget(args []string) error {
	flags := newFlags("wget")
	output := flags.StringP("output-document", "O", "", "the file to write, or - for the standard output")
	spider := flags.Bool("spider", false, "write nothing")
	quiet := flags.BoolP("quiet", "q", false, "do not say why it failed")
	wait := flags.Float64P("timeout", "T", 900, "give up after this many seconds")
	headers := flags.StringArray("header", nil, "a header to send")
	authorities := flags.String("ca-certificate", "", "a PEM file of the certificates to trust")
	unchecked := flags.Bool("no-check-certificate", false, "trust any certificate")
	flags.IntP("tries", "t", 1, "has no effect")
	flags.BoolP("no-verbose", "n", false, "has no effect")
	flags.BoolP("verbose", "v", false, "has no effect")
	flags.Bool("no-proxy", false, "has no effect, since no proxy is ever used")
	if err := flags.Parse(args); err != nil || flags.NArg() != 1 {
		return errors.New("give one URL")
	}
	url := flags.Arg(0)
	if !strings.Contains(url, "://") {
		url = "http://" + url
	}
	request, err := http.NewRequest(http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	for _, header := range *headers {
		name, value, _ := strings.Cut(header, ":")
		request.Header.Add(name, strings.TrimSpace(value))
	}
	request.Host = cmp.Or(request.Header.Get("Host"), request.Host)
	trust := &tls.Config{InsecureSkipVerify: *unchecked}
	if *authorities != "" {
		pem, err := os.ReadFile(*authorities)
		if err != nil {
			return err
		}
		if trust.RootCAs = x509.NewCertPool(); !trust.RootCAs.AppendCertsFromPEM(pem) {
			return fmt.Errorf("%s has no certificate", *authorities)
		}
	}
	fail := func(status interp.ExitStatus, cause any) error {
		if !*quiet {
			fmt.Fprintln(os.Stderr, "wget:", cause)
		}
		return status
	}
	response, err := (&http.Client{Timeout: seconds(*wait), Transport: &http.Transport{TLSClientConfig: trust}}).Do(request)
	if err != nil {
		return fail(4, err)
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		return fail(8, response.Status)
	}
	if *spider {
		return nil
	}
	out := os.Stdout
	if *output != "-" {
		_, name := path.Split(request.URL.Path)
		if out, err = os.Create(cmp.Or(*output, name, "index.html")); err != nil {
			return err
		}
	}
	_, err = io.Copy(out, response.Body)
	return errors.Join(err, out.Close())
}
