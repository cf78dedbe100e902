package main

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/pod"
)

func podCommand(status *int) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "pod",
		Short: "Run a server as a pod of a StatefulSet, or prepare such an ensemble for a new size",
		Long: `Run a server as a pod of a StatefulSet, or prepare such an ensemble for a new size.
The Helm chart uses these commands. Only register calls Kubernetes.`,
		Example: "  zabkeeper pod serve --line='zk-{n}.zk-headless:2888:3888;2181' --size=/size/size.json /conf/zoo.cfg",
		// Without Args and Run, a misspelt command would print the help and succeed.
		Args: cobra.MatchAll(cobra.NoArgs, func(*cobra.Command, []string) error { return errors.New("name a command") }),
		Run:  func(*cobra.Command, []string) {},
	}
	cmd.AddCommand(podServeCommand(status), podRegisterCommand(), podBeginCommand(), podResizeCommand())
	return cmd
}

// layoutFlags adds the flags that name the pods, and the file with their number.
func layoutFlags(cmd *cobra.Command, l *pod.Layout, sizeFile *string) {
	flags := cmd.Flags()
	flags.StringVar(&l.Voters.Line, "line", "", "the voters' server `line`, with {n} for a pod's ordinal")
	flags.IntVar(&l.Voters.FirstID, "first-id", 1, "the `id` of the first voter")
	flags.IntVar(&l.Voters.FirstOrdinal, "first-ordinal", 0, "the `ordinal` of the first voter; that of the first observer is 0")
	flags.StringVar(&l.Observers.Line, "observer-line", "", "the observers' server `line`")
	flags.IntVar(&l.Observers.FirstID, "first-observer-id", 101, "the `id` of the first observer")
	flags.StringVar(sizeFile, "size", "", "the `file` with the wanted size, such as {\"replicas\":3,\"observers\":0}")
	check := cmd.Args
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if l.Voters.Line == "" || *sizeFile == "" {
			return errors.New("give --line and --size")
		}
		return cmp.Or(check(cmd, args), l.Check())
	}
}

func podName() string {
	host, _ := os.Hostname() // Without a name, the server's start fails and says so.
	return cmp.Or(os.Getenv("POD_NAME"), host)
}

func podServeCommand(status *int) *cobra.Command {
	var o pod.Options
	cmd := &cobra.Command{
		Use:   "serve --line=LINE --size=FILE zoo.cfg",
		Short: "Run a server whose id and membership follow from the pod's name",
		Long: `Run a server whose id follows from the ordinal at the end of $POD_NAME, or of the
host's name. The first pod begins an ensemble once every pod has said that it has
no data, if "pod register" or "pod begin" has permitted that. Any other catches up,
and then adds itself to the membership.

zoo.cfg needs reconfigEnabled=true, and no server lines. The files of --size and of
the passwords are read again while the server runs.`,
		Example: `  POD_NAME=zk-0 zabkeeper pod serve --line='zk-{n}.zk-headless:2888:3888;2181' \
    --size=/size/size.json --admin-password-file=/secrets/admin/password /conf/zoo.cfg`,
		Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) (err error) {
			o.Name, o.Args = podName(), args
			*status, err = serve(func(log zerolog.Logger) (attendant, error) { return pod.New(o, log) })
			return err
		},
	}
	layoutFlags(cmd, &o.Layout, &o.SizeFile)
	flags := cmd.Flags()
	flags.BoolVar(&o.Observer, "observer", false, "this pod is one of the observers")
	flags.BoolVar(&o.TLSOnly, "tls-only", false, "do not open the client port of the line, but only secureClientPort")
	flags.StringVar(&o.AdminPasswordFile, "admin-password-file", "", "the `file` with the password of the user super, for digest and SASL")
	flags.StringVar(&o.UsersDir, "sasl-users-dir", "", "a `directory` with a file for each SASL user, which holds the password")
	flags.StringVar(&o.PeerPasswordFile, "peer-password-file", "", "the `file` with the password for SASL between servers")
	flags.StringVar(&o.PeerUser, "peer-user", "quorum", "the `user` for SASL between servers")
	return cmd
}

func podRegisterCommand() *cobra.Command {
	var r pod.Register
	var firstPod string
	cmd := &cobra.Command{
		Use:   "register --config-map=NAME --first-pod=NAME DATADIR [LOGDIR]",
		Short: "Record in a ConfigMap that a release has an ensemble, and permit only its first",
		Long: `Run this in an init container. The first volume that is registered makes the
ConfigMap immutable. If that is the first pod's and is empty, the pod may begin an
ensemble. After that, only "pod begin" permits another.

It needs the right to patch that ConfigMap, at $KUBERNETES_SERVICE_HOST and
$KUBERNETES_SERVICE_PORT. Without an answer it fails only for an empty first pod.`,
		Example: "  zabkeeper pod register --config-map=zk-first-start --first-pod=zk-0 /data",
		Args: cobra.MatchAll(cobra.RangeArgs(1, 2), func(*cobra.Command, []string) error {
			if r.ConfigMap == "" || firstPod == "" {
				return errors.New("give --config-map and --first-pod")
			}
			return nil
		}),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, stop := interruptible(cmd)
			defer stop()
			host, port := os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT")
			if host == "" || port == "" {
				return errors.New("this runs only in a pod, which has KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT")
			}
			r.Server, r.IsFirstPod, r.Dirs = net.JoinHostPort(host, port), podName() == firstPod, args
			r.Say = func(sentence string) { fmt.Fprintln(cmd.OutOrStdout(), plain(sentence)) }
			return r.Run(ctx)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&r.ConfigMap, "config-map", "", "the `name` of the ConfigMap")
	flags.StringVar(&firstPod, "first-pod", "", "the `name` of the first voter's pod")
	flags.StringVar(&r.CredentialsDir, "credentials", "/secrets/kubernetes", "the `directory` with the files token, ca.crt and namespace")
	flags.DurationVar(&r.Wait, "wait", 10*time.Second, "how long to try")
	return cmd
}

func podBeginCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "begin DATADIR",
		Short: "Let pods that have no data begin an empty ensemble",
		Long: `Run this in the first pod, to give up the data of volumes that have all been lost.
The pod begins an empty ensemble once every voter has said that it has no data. The
permit serves once, and is withdrawn if a pod turns out to have data.`,
		Example: "  kubectl exec zabkeeper-0 -- zabkeeper pod begin /data",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := pod.Permit(args[0]); err != nil {
				return err
			}
			fmt.Fprintln(cmd.OutOrStdout(), "This pod begins an empty ensemble once every voter has said that it has no data.")
			return nil
		},
	}
}

func podResizeCommand() *cobra.Command {
	var r pod.Resize
	var servers serverFlags
	cmd := &cobra.Command{
		Use:   "resize --replicas=N --line=LINE --size=FILE",
		Short: "Remove the members that a smaller StatefulSet would stop",
		Long: `Run this before a StatefulSet and the file of --size change. It removes the members
beyond the new size, one at a time and with the checks of "zabkeeper member", and
keeps them from joining again. It needs an administrator.

If the size does not shrink, it succeeds even if the ensemble is down.`,
		Example: "  zabkeeper pod resize --replicas=3 --line='zk-{n}.zk-headless:2888:3888;2181' --size=/size/size.json --server=zk:2181",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, stop := interruptible(cmd)
			defer stop()
			r.Target, r.Say = servers.target, func(sentence string) { fmt.Fprintln(cmd.OutOrStdout(), plain(sentence)) }
			return r.Run(ctx)
		},
	}
	servers.add(cmd)
	layoutFlags(cmd, &r.Layout, &r.SizeFile)
	cmd.Flags().IntVar(&r.To.Replicas, "replicas", 0, "the new `number` of voters")
	cmd.Flags().IntVar(&r.To.Observers, "observers", 0, "the new `number` of observers")
	cmd.Flags().DurationVar(&r.Wait, "wait", 4*time.Minute, "how long to try")
	return cmd
}
